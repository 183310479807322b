#pragma once

// Only the host compiler reads this file.
constexpr unsigned largest = 1;
