"""Listens on a port of the container's loopback, and passes the socket to the server, whose proxy accepts from it."""

import array
import socket
import sys

port, server_path = sys.argv[1:]
listener = socket.socket()
listener.bind(("127.0.0.1", int(port)))
listener.listen()
server = socket.socket(socket.AF_UNIX)
server.connect(server_path)
server.sendmsg([b"!"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [listener.fileno()]))])
