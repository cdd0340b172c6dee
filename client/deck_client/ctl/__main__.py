from deck_client.ctl import main

main(prog_name="deckctl")
