"""Tables and plots of simulation results. pandas and Matplotlib are imported on first use."""
