# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs the benchmark's programs, judges their figures, and writes the tables."""
