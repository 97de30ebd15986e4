"""A rival in a process of its own, which has other libraries or another version of ours.

Each request is a line of JSON: a list of arguments with which to set up, or a number of steps to
take. The reply is the CPU time that it took.
"""

import json
import subprocess
import sys
from contextlib import redirect_stdout
from time import process_time


def serve(set_up):
    for request in map(json.loads, sys.stdin):
        began = process_time()
        with redirect_stdout(sys.stderr):
            if isinstance(request, list):
                steps = set_up(*request)
            else:
                steps(request)
        print(process_time() - began, flush=True)


class Server(subprocess.Popen):
    def __init__(self, command, **options):
        super().__init__(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
        )

    def __call__(self, request):
        print(json.dumps(request), file=self.stdin, flush=True)
        return float(self.stdout.readline())
