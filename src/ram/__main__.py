from ram.cli import main

main()
