"""An MCP server on stdio that offers a tool for each of its arguments."""

import sys

from mcp.server.mcpserver import MCPServer

if __name__ == "__main__":
    server = MCPServer("docs", instructions="Look things up before you answer.")
    for name in sys.argv[1:]:
        server.add_tool(lambda topic: topic, name=name, description=f"The {name} tool, which has a lot to say. " * 3)
    server.run()
