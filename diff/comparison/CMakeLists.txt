warpdiff_add_part(warpdiff_comparison
  SOURCES comparison.cpp elements.cpp judge.cpp mismatch_map.cpp pairing.cpp residue.cpp rules.cpp
          scalars.cpp scales.cpp tolerance.cpp unwritten.cpp
  LIBRARIES warpdiff_core fmt::fmt TBB::tbb)
