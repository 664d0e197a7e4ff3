"""Many tasks at once.

`tasks` reads the file, and `results` and `progress` report on it. A `Job` is one task of one batch, and says where its
state is kept: `local` has the kind for this machine, and `pawl.faces.fleet` the kind for a fleet. The same `Runner`
takes either kind to its result, in a `WorkingCopy` that is made from one of the `Mirrors`.
"""
