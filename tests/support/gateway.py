"""A company's HTTPS proxy, as a mock. Every tunnel ends at a mock provider that has a certificate for the host."""

import ssl
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import trustme

from tests.support.serving import InBackground


class Gateway(InBackground, ThreadingTCPServer):
    """`env` points a program at it and makes it trust its certificates; `pages` answers a GET, by its path."""

    daemon_threads = True

    def __init__(self, provider, listener, folder):
        super().__init__(("127.0.0.1", 0), _Tunnel, bind_and_activate=False)
        self.socket.close()
        self.socket, self.provider, self.pages = listener, provider, {}
        self.authority = trustme.CA()
        self.authority.cert_pem.write_to_path(folder / "ca.pem")
        self.env = {
            "HTTPS_PROXY": f"http://127.0.0.1:{listener.getsockname()[1]}",
            **dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(folder / "ca.pem")),
        }


class _Tunnel(BaseRequestHandler):
    def handle(self):
        # Agents also post telemetry, which the mock provider cannot read.
        with suppress(OSError, ValueError, AttributeError):
            with self.request.makefile("rb", 0) as lines:
                host = lines.readline().split()[1].decode().rpartition(":")[0]
                while lines.readline().strip():
                    pass
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.server.authority.issue_cert(host).configure_cert(context)
            with context.wrap_socket(self.request, server_side=True) as inner:
                self._serve(inner, self.server.provider, self.server.pages)

    def _serve(self, connection, provider, pages):
        class Handler(provider.RequestHandlerClass):
            def do_GET(self):
                return self._send_json(200, pages[self.path]) if self.path in pages else super().do_GET()

        Handler(connection, self.client_address, provider)
