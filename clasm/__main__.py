from clasm.cli import main

main()
