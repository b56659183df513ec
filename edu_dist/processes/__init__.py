"""The processes of a job: starting them, their devices, meeting, and stopping."""
