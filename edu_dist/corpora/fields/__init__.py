"""From the fields of a row to a dialogue: its turns, speakers and personas."""
