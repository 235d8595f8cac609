"""How kernels are compiled, by Numba or straight from LLVM, and cached on disk."""
