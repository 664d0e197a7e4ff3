"""Ask about the current folder, and print the answer. The model comes from your key or your config."""

from pawl import Agent

print(Agent().run_sync("What is this project's name?").text)
