"""Fine-tuning: adapters trained here, and jobs on a host."""
