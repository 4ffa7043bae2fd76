from qexpress.cli import main

main()
