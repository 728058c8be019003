from promptlog.cli import main

main()
