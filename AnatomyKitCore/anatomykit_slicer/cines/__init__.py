"""What LVSnake and SeptumShape share: sequences, contours that follow the user, their logic and their panel."""
