from flowgauge.cli.main import main

main()
