from anatomykit.cli import main

main()
