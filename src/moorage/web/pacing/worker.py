"""The process that `aside` starts: one pickled call in, its pickled result out."""

import gc
import pickle
import signal
import sys

if __name__ == "__main__":
    gc.disable()  # All that it builds stays in use to the end, so collecting would only double the time.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # If the scheduler has gone, so does this, without a word.
    function, arguments = pickle.load(sys.stdin.buffer)  # noqa: S301 - It comes from the process that started this.
    pickle.dump(function(*arguments), sys.stdout.buffer)
