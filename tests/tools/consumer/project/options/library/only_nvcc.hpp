#pragma once

// Only nvcc reads this file.
constexpr unsigned largest = 1;
