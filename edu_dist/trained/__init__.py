"""Using a trained model: its exported folder, its replies, and the referees that read them."""
