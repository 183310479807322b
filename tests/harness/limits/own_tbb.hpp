#pragma once

#include <functional>

/// Calls work(0) to work(count - 1) as tasks of the program's own TBB arena.
void in_own_tasks(int count, const std::function<void(int)>& work);
