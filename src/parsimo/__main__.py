from parsimo.cli import main

main()
