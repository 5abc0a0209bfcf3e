"""Words a plan for people. The terminal, the reports and the console all say the same."""
