"""Describes a plan in words. The terminal, the reports and the console all say the same."""
