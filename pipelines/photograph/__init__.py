"""What fundus photographs and wide fields share."""
