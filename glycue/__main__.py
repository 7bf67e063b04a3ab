from glycue.cli import main

main()
