pleat_unit_test(hotspot jvm_image)
