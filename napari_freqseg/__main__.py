from napari_freqseg.app.command import main

main()
