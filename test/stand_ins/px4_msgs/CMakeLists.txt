cmake_minimum_required(VERSION 3.16)
project(px4_msgs)
include(../messages.cmake)
