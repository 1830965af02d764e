"""Routes share the engine's thread. How does long work leave the scheduler its turn?

| The work                                 | Is done                      | With         |
|------------------------------------------|------------------------------|--------------|
| Reads much of the engine                 | A little at a time           | `steps`      |
| The same, and its answer has no bound    | As the answer is sent        | `streaming`  |
| Reads all of the engine at one instant   | In a copy of the process     | `forked`     |
| Needs no engine, like reading queue text | In a thread, or a `worker`   | `aside`      |
| Goes on while the routes are served      | In a task                    | `background` |
"""
