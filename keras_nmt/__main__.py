from keras_nmt.cli.main import main

main()
