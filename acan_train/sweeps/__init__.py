"""Many runs, and the tables that sum them up."""
