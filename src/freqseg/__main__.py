from freqseg.cli.app import main

main()
