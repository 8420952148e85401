"""Run many questions, and find out which method pays."""
