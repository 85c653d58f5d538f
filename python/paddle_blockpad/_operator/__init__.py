"""The storage and the arithmetic behind the BlockDiag class."""
