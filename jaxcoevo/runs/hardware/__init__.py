"""Devices, hosts and processes, and how work is spread over them."""
