from sinapsa.cli import main

main()
