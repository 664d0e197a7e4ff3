"""The ways in. A face submits input and listens to events, nothing more."""
