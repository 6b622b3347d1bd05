/* The entry point of each command, defined in the file of that name. Returns the exit status. */
#pragma once

#include <glib.h>

enum { EXIT_OK, EXIT_FAILED, EXIT_USAGE, EXIT_OVER_LIMIT };

int command_profile(int argc, char **argv);
int command_top(int argc, char **argv);
int command_record(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_place(int argc, char **argv);
int command_calibrate(int argc, char **argv);

/* Prints the error, and returns EXIT_FAILED. */
int command_print_error(const GError *error);
