"""The cases, timers and reports of benchmark.py and benchmark_graphs.py.

A "case" is one computation on fixed inputs, and becomes one row of a table. A
"rival" is one implementation of a case, and becomes one column. The usual
rivals are:

 - 'native': this package with its C++ extension.
 - 'Python': this package without the extension.
 - 'stock': Paddle without this package.
 - 'patches 1-2': Paddle with the first two commits from patches/.
 - 'PyTorch', 'NumPy' and 'SciPy'.
"""
