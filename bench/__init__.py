"""Benchmarks of Tarn beside its peers. Run them with scripts/bench."""
