#pragma once

#include <functional>

/// Calls `work` in each thread of an OpenMP region of two.
void in_parallel(const std::function<void()>& work);
