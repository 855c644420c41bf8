"""mrweb against its peers on generated data: python -m benchmarks --help"""
