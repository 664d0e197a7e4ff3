"""A batch on many machines. Temporal says who runs which task, and Postgres holds all else. Needs the `fleet` extra."""
