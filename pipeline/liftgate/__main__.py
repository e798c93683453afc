from liftgate.cli.main import main

main()
