add_test_folders()
