"""The benchmark's stages, as a plain library: what each reads, makes and checks."""
