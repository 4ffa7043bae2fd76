# Scripts that test_cuda.py runs in processes of their own.
collect_ignore = ["cuda_compilation.py"]
