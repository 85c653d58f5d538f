"""Pads of a sharded tensor, with two ranks on the loopback interface."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

from support import HELPERS, command, paddle_fault


def free_ports(count):
    with contextlib.ExitStack() as stack:
        address = '127.0.0.1', 0
        servers = [
            stack.enter_context(socket.create_server(address))
            for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@paddle_fault('2.6.2', raises=AssertionError, reason='stock fails too')
def test_padding_the_sharded_axis(tmp_path):
    master, *endpoints = (f'127.0.0.1:{port}' for port in free_ports(3))

    def run_rank(rank):
        env = {
            'PADDLE_DISTRI_BACKEND': 'gloo',
            'GLOO_SOCKET_IFNAME': 'lo',
            'PADDLE_MASTER': master,
            'PADDLE_TRAINERS_NUM': '2',
            'PADDLE_TRAINER_ID': str(rank),
            'PADDLE_TRAINER_ENDPOINTS': ','.join(endpoints),
            'PADDLE_CURRENT_ENDPOINT': endpoints[rank],
        }
        return command('run', HELPERS / 'two_ranks.py', env=env, cwd=tmp_path)

    with ThreadPoolExecutor() as pool:
        for result in pool.map(run_rank, range(2)):
            assert 'wrong' not in result.stdout
            assert 'done' in result.stdout
