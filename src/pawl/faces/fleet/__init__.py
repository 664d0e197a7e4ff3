"""A batch on many machines. Temporal says who runs which task, and Postgres holds all else. Needs the `fleet` extra.

The `submitter` puts the tasks in the `database`, and starts a `workflow` for each. A `worker` runs the workflow's one
`activity`, as a `job` for the batch's runner, while `file_sync` saves the working copy for whoever may take it over.
"""
