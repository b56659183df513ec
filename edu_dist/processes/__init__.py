"""The processes of a job: starting them, their devices, rendezvous, and stopping."""
