"""Compiled routines. Each has a plain counterpart that the tests hold it to."""
