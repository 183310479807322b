#pragma once

int* allocate(int count);
/// Writes whole blocks, and so past the end unless `count` is a multiple of their size.
void fill(int* values, int count, int value);
