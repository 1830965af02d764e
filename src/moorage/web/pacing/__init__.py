"""Routes share the engine's thread. These modules keep their long work from delaying the scheduler.

| The work                                 | Is done                      | With         |
|------------------------------------------|------------------------------|--------------|
| Reads much of the engine                 | A little at a time           | `steps`      |
| The same, and its answer has no bound    | As the answer is sent        | `streaming`  |
| Reads all of the engine at one instant   | In a forked process          | `forked`     |
| Needs no engine, like reading queue text | In a thread or a new process | `aside`      |
| Goes on while the routes are served      | In a task                    | `background` |
"""
