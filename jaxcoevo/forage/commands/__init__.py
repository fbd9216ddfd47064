"""Foraging's commands as functions: the paper's settings and files, bound to `experiments`."""
